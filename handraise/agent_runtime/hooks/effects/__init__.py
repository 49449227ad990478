"""What a call would do, as far as its words show. Nothing here runs what it reads."""
