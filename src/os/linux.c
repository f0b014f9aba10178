#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/inet_diag.h>
#include <linux/magic.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "os/file.h"
#include "os/system.h"

static sigset_t mask_before;

int signals_open(const int *numbers)
{
    sigset_t set;

    sigemptyset(&set);
    for (const int *number = numbers; *number; number++)
        sigaddset(&set, *number);
    sigprocmask(SIG_BLOCK, &set, &mask_before);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals_next(int fd)
{
    struct signalfd_siginfo info;

    return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

void signals_close(int *fd)
{
    close(*fd);
    *fd = -1;
    sigprocmask(SIG_SETMASK, &mask_before, NULL);
}

const char *own_program(void)
{
    static char path[PATH_MAX];

    return *path || readlink(own_program_file(), path, sizeof path - 1) > 0 ? path : "stint";
}

const char *own_program_file(void)
{
    return "/proc/self/exe";
}

long cpu_count(void)
{
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
    return sysconf(_SC_NPROCESSORS_ONLN);
}

bool process_end_with_parent(void)
{
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

void process_set_name(const char *name)
{
    prctl(PR_SET_NAME, name);
}

/* The kernel gives these to each program, even where there is no /dev. */
const void *random_seed(void)
{
    return (const void *)getauxval(AT_RANDOM); /* NOLINT(performance-no-int-to-ptr) */
}

int fd_clone(int from, int to)
{
    return ioctl(to, FICLONE, from);
}

long fd_send(int from, int to, size_t most)
{
    return TEMP_FAILURE_RETRY(sendfile(to, from, NULL, most));
}

bool fd_stays_while_open(int fd)
{
    struct statfs disk;

    return fstatfs(fd, &disk) == 0 &&
           (disk.f_type == EXT4_SUPER_MAGIC || disk.f_type == XFS_SUPER_MAGIC ||
            disk.f_type == BTRFS_SUPER_MAGIC || disk.f_type == TMPFS_MAGIC ||
            disk.f_type == OVERLAYFS_SUPER_MAGIC);
}

/* Its answer is of no use, since old kernels and some sandboxes lack the call. */
void file_refresh(const char *path)
{
    struct statx unused;

    statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_SIZE, &unused);
}

int disk_sync(const char *folder, struct error *err)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = fd < 0 || syncfs(fd) < 0 ? error_errno(err, "cannot sync %s", folder) : 0;

    if (fd >= 0)
        close(fd);
    return result;
}

int rename_no_replace(const char *from, const char *to)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
}

long socket_owner(const struct sockaddr_in *near, const struct sockaddr_in *far)
{
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {{sizeof question, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
                  {AF_INET, IPPROTO_TCP, .idiag_states = ~0U,
                   .id = {near->sin_port,
                          far->sin_port,
                          {near->sin_addr.s_addr},
                          {far->sin_addr.s_addr},
                          .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer = {0};
    AUTO_CLOSE fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

    if (send(fd, &question, sizeof question, 0) < 0 ||
        recv(fd, &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
        answer.head.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return -1;
    /* One that has been closed has no inode, and seems to be root's. */
    return answer.body.idiag_inode && answer.body.id.idiag_dport == far->sin_port
               ? (long)answer.body.idiag_uid
               : -1;
}
