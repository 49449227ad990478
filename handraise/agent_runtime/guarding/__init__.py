"""What the desktop's and the browser's guards share. They differ only in their `Gui`."""
