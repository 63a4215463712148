/*
 * integrity.json, which Megatron Core writes last into a distributed checkpoint when asked to
 * (megatron/core/dist_checkpointing/validation.py in https://github.com/NVIDIA/Megatron-LM).
 *
 *     {"algorithm": "sha256", "files": {NAME: HEX}}
 *
 * It covers the files of its own folder as they were then. The name is a common one, so a file
 * that does not parse counts as damage only if it begins as Megatron's does, or lies among shards.
 */
#include "sums/listed.h"

static bool is_promised(ckpt_job *job, const ckpt_subject *subject)
{
    return ckpt_bytes_starts(
               ckpt_head(job, subject->entry),
               CKPT_LITERAL("{\n  \"algorithm\": \"sha256\",\n  \"files\": {\n    \"")) ||
           (ckpt_child(job, subject->folder, "metadata.json") &&
            (ckpt_child(job, subject->folder, ".metadata") ||
             ckpt_child(job, subject->folder, "common.pt")));
}

static bool is_manifest(const ckpt_json *root)
{
    const ckpt_json *files = ckpt_json_member(root, "files");
    const ckpt_json *first = ckpt_json_first(files);
    ckpt_digest digest;
    return ckpt_json_is(files, CKPT_JSON_OBJECT) && ckpt_json_string(first) &&
           ckpt_digest_parse(first->text, &digest) && root->count == 2 &&
           ckpt_text_is(ckpt_json_string_at(root, "algorithm"), "sha256");
}

static void expect_file(ckpt_job *job, ckpt_entry *manifest, const ckpt_json *listed)
{
    const char *name = (const char *)listed->key.data;
    ckpt_digest digest;
    if (!ckpt_json_string(listed) || !ckpt_digest_parse(listed->text, &digest) ||
        !ckpt_path_stays_inside(name)) {
        ckpt_flag(job, CKPT_MALFORMED, ckpt_item(ckpt_at(manifest, listed->offset), name),
                  "this should be the SHA-256 of a file in the checkpoint's folder");
        return;
    }
    ckpt_entry *file = ckpt_child(job, manifest->parent, name);
    if (ckpt_is_file(file))
        ckpt_expect_digest(job, file, &digest, CKPT_UNKNOWN, manifest);
    else
        ckpt_flag_listed_absent(job, manifest, name);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *manifest = subject->entry;
    bool is_megatron = is_promised(job, subject);
    const ckpt_json *root = (is_megatron ? ckpt_load_json : ckpt_peek_json)(job, manifest);
    if (!is_megatron && !is_manifest(root)) {
        ckpt_disown(job);
        return;
    }
    ckpt_take(job, manifest, CKPT_ROLE_INDEX);
    if (!root)
        return;
    const char *algorithm = ckpt_json_string_at(root, "algorithm");
    const ckpt_json *files = ckpt_json_member(root, "files");
    if (!ckpt_json_is(files, CKPT_JSON_OBJECT)) {
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(manifest), "it has no object named files");
    } else if (algorithm && !ckpt_text_is(algorithm, "sha256")) {
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(manifest), "its hashes are %s, not sha256",
                  algorithm);
    } else {
        ckpt_declare_count(job, files->count);
        CKPT_JSON_EACH (listed, files)
            expect_file(job, manifest, listed);
    }
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    (void)job;
    bool is_named = ckpt_is_file(entry) && ckpt_text_is(entry->name, "integrity.json");
    return (ckpt_bid){is_named ? CKPT_BID_NAME : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_megatron_integrity = {
    .name = "megatron-integrity",
    .title = "Megatron integrity manifest",
    .unit = "file",
    .remedy = "copy the manifest again, or load without verify_integrity",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = ckpt_judge_listed,
};
