/* Memory that other processes can map: a file with no name, which goes with its last user. */
#pragma once

#include "base/handles.h"

typedef struct SharedFile {
    Object object;
    int descriptor;
} SharedFile;

/* Of zeros, which take no RAM. Its size is sealed, so no process can take pages from another. */
Status shared_file_create(size_t size, SharedFile **file);

/* The same as a bare descriptor; or minus an errno. `label` shows in /proc. */
int shared_file_open(const char *label, size_t size);

/* Takes over a descriptor from local_receive, even if it fails. */
Status shared_file_adopt(int descriptor, SharedFile **file);

/* Copies into a part of the file that is still zeros. Pages of zeros are left out. */
Status shared_file_fill(const SharedFile *file, size_t offset, char *bytes, size_t size);

/* Whether a descriptor from another process is of such a file, and has these bytes. */
bool shared_file_has(int descriptor, uint64_t offset, uint64_t size);

/* Maps whole pages, in place of what is `at` that address unless it is null. Null on failure. */
void *shared_file_map(int descriptor, size_t offset, size_t size, void *at);
