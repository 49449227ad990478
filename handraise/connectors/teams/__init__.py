"""Microsoft Teams, through the Bot Connector, with people from Graph."""
