#include "tables/datasets_folder.h"

const ckpt_json *ckpt_datasets_load(ckpt_job *job, ckpt_entry *folder, const char *name,
                                    ckpt_role role)
{
    ckpt_entry *file = ckpt_require(job, folder, name, role);
    const ckpt_json *document = ckpt_load_json(job, file);
    if (document && document->type != CKPT_JSON_OBJECT)
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, document->offset), "it holds no JSON object");
    return ckpt_json_is(document, CKPT_JSON_OBJECT) ? document : NULL;
}

ckpt_arrow_run ckpt_datasets_shard(const ckpt_json *info)
{
    ckpt_arrow_run run = {.needs_end_mark = true, .witness = CKPT_DATASETS_INFO};
    const ckpt_json *features = ckpt_json_member(info, "features");
    CKPT_JSON_EACH (column, ckpt_json_is(features, CKPT_JSON_OBJECT) ? features : NULL)
        run.columns += ckpt_arrow_hash_name((const char *)column->key.data);
    return run;
}

/* A result is written under a name from Python's tempfile, and used from then on without a test. */
void ckpt_datasets_add_results(ckpt_job *job, ckpt_entry *folder)
{
    static const ckpt_arrow_run result = {
        .needs_end_mark = true,
        .is_uncounted = true,
        .remedy = "delete the file, and `map` or `filter` computes it again",
    };
    ckpt_entries results = ckpt_children_from(job, folder, "cache-");
    CKPT_EACH (file, &results)
        if (ckpt_is_file(*file) && ckpt_text_ends((*file)->name, ".arrow"))
            ckpt_arrow_add_stream(job, *file, &result);
    ckpt_entries temporary = ckpt_children_from(job, folder, "tmp");
    CKPT_EACH (file, &temporary) {
        if (!ckpt_is_file(*file) || !ckpt_text_matches((*file)->name, "tmp????????") ||
            strchr((*file)->name, '.') || ckpt_is_marked(*file, CKPT_MARK_EXCLUDED))
            continue;
        ckpt_take(job, *file, CKPT_ROLE_LITTER);
        ckpt_advise(job,
                    ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(*file),
                              "a `map` or a `filter` stopped here, or is still running"),
                    "once none is running: rm -- %s",
                    ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, *file)));
    }
}
