"""`python -m afterword` is the command."""

from afterword.cli import main

main(prog_name="afterword")
