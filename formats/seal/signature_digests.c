/*
 * A signature that no key has verified. Anybody could have written it, but weights that contradict
 * its digests are not the ones that were published, so these serve as checksums. Files that people
 * edit are left alone, and so are absent ones, since many download only a part of a model.
 */
#include "reader/job.h"
#include "reader/origin.h"
#include "seal/edit.h"
#include "seal/signature_bundle.h"

static bool is_any(const ckpt_finding *finding, const void *context)
{
    (void)context;
    return finding->severity != CKPT_TROUBLE;
}

static void expect_file(ckpt_job *job, ckpt_entry *file, ckpt_hash_kind kind,
                        const ckpt_resource *shards, size_t count)
{
    if (!ckpt_is_file(file) || ckpt_names_editable(file->name))
        return;
    ckpt_expectation expected = {file, kind, shards->hash, .size = shards[count - 1].end,
                                 .is_redundant = true};
    ckpt_extent *pieces = ckpt_arena_array(ckpt_lasting(job), count, sizeof *pieces);
    for (size_t i = 0; pieces && count > 1 && i < count; i++)
        pieces[expected.piece_count++] =
            (ckpt_extent){file, shards[i].start, shards[i].end - shards[i].start,
                          .hash = shards[i].hash, .hash_kind = kind};
    expected.pieces = pieces;
    ckpt_expect(job, &expected);
}

/* A guess could blame another model, so only the names that it gives or has are tried. */
static ckpt_entry *find_model(ckpt_job *job, ckpt_entry *own, const ckpt_statement *statement,
                              bool is_file)
{
    int stem_size = (int)(strlen(own->name) - strlen(CKPT_SIGNATURE_SUFFIX));
    ckpt_entry *namesake = ckpt_text_is(own->name, CKPT_SIGNATURE_NAME)
                               ? NULL
                               : ckpt_childf(job, own->parent, "%.*s", stem_size, own->name);
    ckpt_entry *model =
        namesake ? namesake : ckpt_child(job, own->parent, ckpt_path_name(statement->subject));
    if (is_file)
        return model;
    return ckpt_is_folder(model) && ckpt_child(job, model, statement->resources.items->name)
               ? model
               : own->parent;
}

void ckpt_describe_unverified(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_statement statement;
    if (!ckpt_read_bundle(job, subject->entry, &statement)) {
        ckpt_job_drop_findings(job, is_any, NULL);
        ckpt_disown(job);
        return;
    }
    const ckpt_resource *all = statement.resources.items;
    bool is_file = ckpt_text_is(all->name, CKPT_WHOLE_MODEL);
    ckpt_entry *model = find_model(job, subject->entry, &statement, is_file);
    for (size_t first = 0, count; first < statement.resources.count; first += count) {
        count = ckpt_shard_count(&statement, first);
        expect_file(job, is_file ? model : ckpt_child(job, model, all[first].name),
                    statement.hash_kind, &all[first], count);
    }
    if (job->expectations.count == 0) {
        ckpt_disown(job);
        return;
    }
    /* As data that nothing proves, so that the signature is never called verified. */
    ckpt_take(job, subject->entry, CKPT_ROLE_DATA);
    ckpt_declare_title(job, "digests of an unverified signature");
    ckpt_declare_count(job, job->expectations.count);
}

void ckpt_judge_unverified(ckpt_job *owner, const ckpt_comparison *comparison)
{
    ckpt_entry *file = comparison->expected->file;
    if (comparison->matches || !comparison->scanned)
        return;
    /* A large file of no known format may well be weights. */
    if (ckpt_tensor_count(owner) == 0 && file->stat.size < CKPT_MIB) {
        ckpt_flag(owner, CKPT_MODIFIED, ckpt_in(file), "it is not the file that was signed");
        return;
    }
    ckpt_finding *finding = ckpt_flag_mismatch(owner, comparison);
    const ckpt_entry *signature = comparison->expected->record->subject.entry;
    if (ckpt_is_local(file))
        ckpt_advise(owner, finding,
                    "restore it from another copy; if the change is meant: rm -- %s",
                    ckpt_shell_path(ckpt_scratch(owner), ckpt_path_of(owner, signature)));
}
