/* A CPU operator's workers act for the line that called it. */
#include "check/host/imports.h"
#include "lines.h"
#include "pyacl/pyacl.h"

typedef void Body(void *data);
typedef void Parallel(Body *body, void *data, unsigned threads, unsigned flags);

typedef struct Team {
    Body *body;
    void *data;
    uint32_t site;
} Team;

static Parallel *original;

/* OpenMP lets no exception leave a body. */
static void work(void *shared) {
    const Team *team = shared;
    uint32_t former = pyaclAdoptCallSite(team->site);
    team->body(team->data);
    pyaclAdoptCallSite(former);
}

static void parallel(Body *body, void *data, unsigned threads, unsigned flags) {
    original(work, &(Team){body, data, pyaclGetCallSite()}, threads, flags);
}

void lines_follow_openmp(void) {
    Redirection start = {"GOMP_parallel", torch_function("GOMP_parallel"), (Function *)parallel,
                         TORCH_MODULES};
    original = (Parallel *)start.original;
    if (original != NULL) {
        imports_redirect(&start, 1);
    }
}
