import sys

from calming.cli import main

sys.exit(main())
