"""What is known to come before what: vector clocks, the channels that pass them on, and the trips of loops."""
