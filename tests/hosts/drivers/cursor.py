from rig.cursor import Cursor

DRIVER = Cursor
