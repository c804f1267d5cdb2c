#include "check/site.h"
void sites_start(void) {}
CallSite site_capture(void) {
    return 0;
}
bool site_has_python(CallSite site) {
    return site != 0;
}
void site_write_json(FILE *file, CallSite site) {
    (void)site;
    fputs("{\"native\": [], \"python\": []}", file);
}
