/* Which program or library holds an instruction. Under the sites' lock. */
#pragma once

#include "check/sites/intern.h"

typedef enum ModuleRole {
    MODULE_OF_PROGRAM,
    MODULE_OF_FRAMEWORK, /* whose calls Python's stack explains, so its callers are not wanted */
    MODULE_OF_RUNTIME,   /* libascendcl.so or a facade */
    MODULE_OF_PYTHON,    /* the interpreter, or its means of calling C */
} ModuleRole;

typedef struct Module {
    uintptr_t start, size; /* of one segment */
    uintptr_t bias;        /* an address in memory, less the same in the file */
    Interned path;
    ModuleRole role;
} Module;

/* `interpreter` is the address of any of Python's functions, or 0. */
void modules_start(uintptr_t interpreter);

/* Drops what is known if a library was unloaded, since another may be in its place. True
 * if it did. */
bool modules_refresh(void);

/* Null for code that was made at run time. Good until the next call here. */
const Module *module_around(uintptr_t address);

/* The folder of libascendcl.so, with its last slash. */
const char *runtime_folder(void);
