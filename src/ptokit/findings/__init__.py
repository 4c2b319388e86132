"""What the board and the static check report: a finding, the wording of a race, and the manual of each kind."""
