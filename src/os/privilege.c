#include "os/privilege.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/file.h"

enum {
    OVERRIDE = 1 << CAP_DAC_OVERRIDE
};

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static struct capabilities own_capabilities(void)
{
    struct capabilities own = {.header.version = _LINUX_CAPABILITY_VERSION_3};

    syscall(SYS_capget, &own.header, own.sets);
    return own;
}

static void take_on(struct capabilities *wanted)
{
    syscall(SYS_capset, &wanted->header, wanted->sets);
}

void privilege_heed_permissions(void)
{
    struct capabilities own = own_capabilities();

    if (!(own.sets[0].permitted & OVERRIDE))
        return;
    own.sets[0].inheritable &= ~(unsigned)OVERRIDE;
    /* Root regains at exec all that the bounding set has, which not every root may shrink. */
    if (prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) < 0) {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        own.sets[0].permitted &= ~(unsigned)OVERRIDE;
        own.sets[0].effective &= ~(unsigned)OVERRIDE;
    }
    take_on(&own);
}

bool privilege_could_write(const char *path)
{
    struct capabilities own = own_capabilities();
    struct capabilities fewer = own;

    fewer.sets[0].effective &= ~(unsigned)OVERRIDE;
    take_on(&fewer);
    AUTO_CLOSE fd = file_open(path, O_WRONLY, 0);
    take_on(&own);
    return fd >= 0;
}
