"""The autodiff of each library that a reference may be written in. Its backend uses it too."""
