/* In libascend_hal.so. The wheel's profiler asks whether the driver is new enough to share a cycle
 * counter with the device. There is no driver, and with this answer it reads Linux's clock. */
#include <stddef.h>
#include <stdint.h>

__attribute__((visibility("default"))) int32_t halGetAPIVersion(int32_t *version) {
    if (version == NULL) {
        return 1;
    }
    *version = 0;
    return 0;
}
