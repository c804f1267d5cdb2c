/* The system does not fault at a protected page: it fails the call. So the program's reads and
 * writes of files and sockets are given the library's addresses, and are judged afterwards. */
#pragma once

/* For the modules now loaded. Needs no lock. */
void file_io_redirect(void);
