"""pyacl's own calls, for cures that the runtime carries out."""

import ctypes

# The wheel has loaded it, so this is the same copy.
library = ctypes.CDLL("libascendcl.so")
