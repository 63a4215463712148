#include "support/faulty_disk.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/support.h"

static int admit(void *context, const char *call, size_t *size)
{
    (void)call;
    faulty_disk *self = context;
    uint64_t number = ++self->calls;
    if (self->failing_call == 0 || number < self->failing_call)
        return 0;
    if (number == self->failing_call && size && *size > 1) {
        *size /= 2;
        self->is_torn = true;
        return 0;
    }
    if (self->error == 0)
        (void)raise(SIGKILL);
    return self->persists || number == self->failing_call + self->is_torn ? self->error : 0;
}

const ckpt_disk *faulty_disk_start(faulty_disk *self)
{
    self->disk = (ckpt_disk){admit, self};
    return &self->disk;
}

bool run_until_killed(uint64_t call, void (*work)(const ckpt_disk *disk, void *context),
                      void *context)
{
    pid_t child = fork();
    REQUIRE(child >= 0, "cannot fork");
    if (child == 0) {
        work(faulty_disk_start(&(faulty_disk){.failing_call = call}), context);
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child, "cannot wait");
    bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    REQUIRE(was_killed || status == 0, "the work crashed with status %d", status);
    return was_killed;
}
