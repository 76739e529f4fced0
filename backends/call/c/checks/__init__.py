"""The access checks of `sf.C`: what is added to a kernel's build, and the library that it then calls."""
