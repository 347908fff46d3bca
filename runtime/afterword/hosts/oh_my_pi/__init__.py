"""Oh-My-Pi."""

from afterword.hosts.oh_my_pi.adapter import HOST as HOST
