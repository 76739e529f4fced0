"""The built-in targets: each module defines `TARGET`."""
