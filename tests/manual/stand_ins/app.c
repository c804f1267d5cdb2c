/* What the manual calls ./app. It goes on when a call fails, as one does under --fail. */
#include "acl/acl.h"

int main(void) {
    aclInit(NULL);
    aclrtSetDevice(0);
    aclrtResetDevice(0);
    return aclFinalize();
}
