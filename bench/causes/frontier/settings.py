"""What the player picks in the menu."""

me = 0
sound = True
detail = 2
hints = True
language = "en"
