"""What people and the bot say to each other: commands, and comments and issues in two languages."""
