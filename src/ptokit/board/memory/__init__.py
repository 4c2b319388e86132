"""The bytes on the chip and off it, the windows through which ops see them, and who has touched them."""
