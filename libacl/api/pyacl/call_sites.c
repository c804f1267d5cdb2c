/* How a framework's adapter tells the checker whose work a thread is doing. These come in the midst
 * of the framework's own work, so they start nothing and leave the last message alone. */
#include "check/check.h"
#include "pyacl/pyacl.h"

static CallSite known(uint32_t site) {
    return site != 0 && site_exists(site) ? site : 0;
}

uint32_t pyaclGetCallSite(void) {
    return checking ? site_capture_python() : 0;
}

uint32_t pyaclAdoptCallSite(uint32_t site) {
    return checking ? site_adopt(known(site)) : 0;
}

uint32_t pyaclGetBackwardSite(const char *name, uint32_t forward, uint32_t backward) {
    return checking ? site_of_step(name, known(forward), known(backward)) : 0;
}
