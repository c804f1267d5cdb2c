/* Starts the Python package beside this file, and vLLM's, in any process that imports torch_npu.
 *
 * It is part of libacl_tdt_channel.so, which only that wheel links. So it depends neither on the
 * order of imports nor on PYTHONPATH, which scripts overwrite, and other programs never run it.
 *
 * A constructor holds the dynamic loader's lock. Python code there could hand the GIL to a thread
 * that wants that lock, so it only puts a finder on sys.meta_path, and the next import does the
 * rest. */
#include "allocator_options.h"
#include "lines/lines.h"

#include <dlfcn.h>
#include <limits.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/types.h>

/* Python's stable interface, null in a process without Python. */
typedef struct PyObject PyObject;
typedef struct PyMethodDef {
    const char *name;
    PyObject *(*function)(PyObject *self, PyObject *arguments);
    int flags;
    const char *doc;
} PyMethodDef;
enum { METH_VARARGS = 1 };

#define PYTHON __attribute__((weak, visibility("default")))
PYTHON int Py_IsInitialized(void);
PYTHON int Py_AddPendingCall(int (*function)(void *), void *argument);
PYTHON PyObject *Py_BuildValue(const char *format, ...);
PYTHON void Py_DecRef(PyObject *object);
PYTHON void PyErr_Print(void);
PYTHON PyObject *PyImport_AddModule(const char *name);
PYTHON PyObject *PyObject_CallMethod(PyObject *object, const char *name, const char *format, ...);
PYTHON PyObject *PyUnicode_DecodeFSDefault(const char *text);
PYTHON PyObject *PyModule_New(const char *name);
PYTHON int PyModule_AddFunctions(PyObject *module, PyMethodDef *functions);
PYTHON PyObject *PySys_GetObject(const char *name);
PYTHON int PyList_Insert(PyObject *list, ssize_t index, PyObject *item);

/* The finder takes no part in the imports that this makes, and start() replaces it. */
static const char bootstrap[] =
    "finder.find_spec = lambda *arguments: None\n"
    "import importlib.machinery, importlib.util, os, sys\n"
    "folder = os.path.join(os.path.dirname(os.path.dirname(library)), 'python', 'site-packages')\n"
    "def load(name):\n"
    "    spec = importlib.machinery.PathFinder.find_spec(name, [folder])\n"
    "    if spec is None:\n"
    "        raise ImportError(f'{folder} lacks {name}; install pyacl again')\n"
    "    package = sys.modules[name] = importlib.util.module_from_spec(spec)\n"
    "    spec.loader.exec_module(package)\n"
    "    return package\n"
    "wheel = load('pyacl_torch_npu')\n"
    "wheel.start(finder)\n"
    "wheel.imports.after_import('torch_npu', finder.follow_lines)\n"
    "load('pyacl_vllm').start(wheel.imports.after_import)\n";

/* Found at once, since the path may be relative to a folder that the program leaves. */
static char library[PATH_MAX];

/* Gives exec's None, which to an import means "not mine". */
static PyObject *find_spec(PyObject *finder, PyObject *arguments) {
    (void)arguments;
    allocator_options_restore();
    return PyObject_CallMethod(PyImport_AddModule("builtins"), "exec", "s{sOsN}", bootstrap,
                               "finder", finder, "library", PyUnicode_DecodeFSDefault(library));
}

static PyObject *follow_lines(PyObject *finder, PyObject *arguments) {
    (void)finder, (void)arguments;
    const char *folder = getenv("PYACL_CHECK_DIR");
    if (folder != NULL && folder[0] != '\0') {
        lines_follow_autograd();
        lines_follow_openmp();
        lines_follow_queue();
    }
    return Py_BuildValue("");
}

static int add_finder(void *unused) {
    (void)unused;
    static PyMethodDef methods[] = {{"find_spec", find_spec, METH_VARARGS, NULL},
                                    {"follow_lines", follow_lines, METH_VARARGS, NULL},
                                    {0}};
    PyObject *finder = PyModule_New("pyacl_torch_npu_loader");
    if (finder == NULL || PyModule_AddFunctions(finder, methods) != 0 ||
        PyList_Insert(PySys_GetObject("meta_path"), 0, finder) != 0) {
        PyErr_Print();
    }
    Py_DecRef(finder);
    return 0;
}

__attribute__((constructor)) static void on_load(void) {
    Dl_info self;
    if (Py_IsInitialized == NULL || !Py_IsInitialized() || dladdr(library, &self) == 0 ||
        realpath(self.dli_fname, library) == NULL) {
        return;
    }
    allocator_options_hide();
    /* It is not in the stable interface, so a Python may lack it. */
    int (*holds_the_gil)(void) = NULL;
    *(void **)&holds_the_gil = dlsym(RTLD_DEFAULT, "PyGILState_Check");
    if (holds_the_gil != NULL && holds_the_gil()) {
        add_finder(NULL);
    } else {
        Py_AddPendingCall(add_finder, NULL);
    }
}
