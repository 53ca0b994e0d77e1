"""`python -m emx`"""

from emx.cli import main

main()
