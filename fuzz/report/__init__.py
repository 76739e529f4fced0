"""The forms in which results leave a campaign: the terminal, JSON, JUnit, Markdown and HTML."""
