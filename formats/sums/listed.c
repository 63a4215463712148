#include "sums/listed.h"

bool ckpt_digest_parse(ckpt_bytes digits, ckpt_digest *digest)
{
    digest->kind = digits.size == 2 * ckpt_hash_size(CKPT_SHA512) ? CKPT_SHA512 : CKPT_SHA256;
    return ckpt_hex_decode(digits, digest->bytes, ckpt_hash_size(digest->kind));
}

bool ckpt_descriptor_parse(const ckpt_json *json, ckpt_descriptor *descriptor)
{
    const char *text = ckpt_json_string_at(json, "digest");
    ckpt_bytes digits = ckpt_bytes_of(text ? text : "");
    ckpt_bytes algorithm = ckpt_bytes_split(&digits, ':');
    if (!ckpt_digest_parse(digits, &descriptor->digest))
        return false;
    descriptor->algorithm = descriptor->digest.kind == CKPT_SHA512 ? "sha512" : "sha256";
    descriptor->digits = (const char *)digits.data;
    if (!ckpt_json_u64(ckpt_json_member(json, "size"), &descriptor->size))
        descriptor->size = CKPT_UNKNOWN;
    return ckpt_bytes_is(algorithm, descriptor->algorithm);
}

void ckpt_expect_digest(ckpt_job *record, ckpt_entry *file, const ckpt_digest *digest,
                        uint64_t size, const void *context)
{
    ckpt_expect(record, &(ckpt_expectation){.file = file,
                                            .hash_kind = digest->kind,
                                            .hash = digest->bytes,
                                            .size = size,
                                            .context = context});
}

void ckpt_judge_listed(ckpt_job *owner, const ckpt_comparison *comparison)
{
    const ckpt_entry *list = comparison->expected->context, *file = comparison->expected->file;
    if (comparison->matches) {
        ckpt_advise_all(owner, file,
                        "the file matches %s, so it was broken at the origin and fetching it again "
                        "will not help: it must be saved anew",
                        list->name);
        return;
    }
    ckpt_advise(owner, ckpt_flag_mismatch(owner, comparison), "copy or download the file again%s%s",
                file->stat.mtime > list->stat.mtime ? "; if it was changed on purpose, renew " : "",
                file->stat.mtime > list->stat.mtime ? ckpt_path_of(owner, list) : "");
}

void ckpt_flag_listed_absent(ckpt_job *record, ckpt_entry *list, const char *path)
{
    ckpt_finding *finding =
        ckpt_flag(record, CKPT_MISSING, ckpt_absent(list->parent, path), "%s lists it", list->name);
    const char *rule = ckpt_arena_printf(ckpt_scratch(record), "missing:*%s", ckpt_path_name(path));
    ckpt_advise(record, finding,
                "copy or download it; if it was left out on purpose, add --allow %s",
                ckpt_shell_quote(ckpt_scratch(record), rule));
}
