/* The example of libckptcheck(3), built against an installed copy of the library. */
#include <ckptcheck.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    ckpt_report *report;
    if (ckpt_check(NULL, (const char *const *)argv + 1, (size_t)argc - 1, &report) != CKPT_OK)
        return 2;
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        puts(ckpt_status_name(ckpt_artifact_status(artifact)));
    int status = ckpt_report_exit_status(report);
    ckpt_report_free(report);
    return status;
}
