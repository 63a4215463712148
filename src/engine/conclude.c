#include "engine/manifest/manifest.h"
#include "engine/remote/check.h"
#include "engine/scan/plan.h"

void ckpt_prepare(ckpt_job *job)
{
    const ckpt_format *auditor = ckpt_run_of(job)->auditor;
    if (auditor)
        auditor->audit(job);
    ckpt_manifest_prepare(job);
    CKPT_NOTIFY(job->survey, described, job);
}

static void scan_all(ckpt_scanner *self, ckpt_job *job, ckpt_zero_runs *zeros)
{
    (void)self;
    ckpt_scan(job, zeros, NULL, NULL);
}

ckpt_scanner *ckpt_scanner_for(ckpt_job *job)
{
    static const ckpt_scanner full = {scan_all};
    ckpt_scanner *remote = ckpt_remote_check_plan(job);
    return remote ? remote : (ckpt_scanner *)&full;
}

void ckpt_conclude_with(ckpt_job *job, ckpt_scanner *scanner)
{
    ckpt_zero_runs zeros = {0};
    ckpt_flag_lost_extents(job);
    if (!ckpt_interrupted(job) && !ckpt_settings_of(job)->quick)
        scanner->scan(scanner, job, &zeros);
    if (ckpt_run_of(job)->error)
        return;
    ckpt_compare_checksums(job);
    ckpt_judge_expectations(job);
    if (scanner->judge)
        scanner->judge(scanner, job);
    ckpt_flag_values(job);
    ckpt_flag_zeros(job, &zeros);
    ckpt_look_again(job);
    ckpt_diagnose(job);
    ckpt_manifest_conclude(job);
    CKPT_NOTIFY(job->survey, concluded, job);
    ckpt_publish(job, scanner);
    ckpt_job_close_files(job);
}

void ckpt_conclude(ckpt_job *job)
{
    ckpt_prepare(job);
    ckpt_conclude_with(job, ckpt_scanner_for(job));
}
