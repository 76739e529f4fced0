"""Puts symptoms in the user's terms, and says which bug they are. It pardons nothing."""
