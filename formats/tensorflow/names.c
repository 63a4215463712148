#include "tensorflow/names.h"

enum { UUID_DIGITS = 32, SHARD_DIGITS = 5 };

bool ckpt_tf_strip(ckpt_bytes *name, const char *ending)
{
    if (!ckpt_bytes_ends(*name, ckpt_bytes_of(ending)))
        return false;
    name->size -= strlen(ending);
    return true;
}

/* Takes off `mark` and the digits after it, of which there must be at least `least`. */
static bool strip_number(ckpt_bytes *name, const char *mark, size_t least, uint64_t *number)
{
    ckpt_bytes rest = *name;
    while (rest.size && rest.data[rest.size - 1] >= '0' && rest.data[rest.size - 1] <= '9')
        rest.size--;
    ckpt_bytes digits = ckpt_bytes_after(*name, rest.size);
    if (digits.size < least || !ckpt_bytes_decimal(digits, number) || !ckpt_tf_strip(&rest, mark))
        return false;
    *name = rest;
    return true;
}

static bool strip_uuid(ckpt_bytes *name, const char *mark)
{
    if (name->size < UUID_DIGITS)
        return false;
    ckpt_bytes rest = ckpt_bytes_first(*name, name->size - UUID_DIGITS);
    uint8_t uuid[UUID_DIGITS / 2];
    if (!ckpt_hex_decode(ckpt_bytes_after(*name, rest.size), uuid, sizeof uuid) ||
        !ckpt_tf_strip(&rest, mark))
        return false;
    *name = rest;
    return true;
}

/* The same as ckpt_tf_strip_numbering, with another mark than "-" before the first number. */
static bool strip_numbered(ckpt_bytes *name, const char *mark, ckpt_tf_numbering *numbering)
{
    ckpt_bytes rest = *name;
    ckpt_tf_numbering found;
    if (!strip_number(&rest, "-of-", SHARD_DIGITS, &found.count) ||
        !strip_number(&rest, mark, SHARD_DIGITS, &found.number))
        return false;
    *name = rest;
    *numbering = found;
    return true;
}

bool ckpt_tf_strip_numbering(ckpt_bytes *name, ckpt_tf_numbering *numbering)
{
    return strip_numbered(name, "-", numbering);
}

bool ckpt_tf_strip_tempstate(ckpt_bytes *name)
{
    uint64_t random;
    return strip_number(name, ".tempstate", 1, &random);
}

bool ckpt_tf_strip_tmp(ckpt_bytes *name)
{
    return strip_uuid(name, ".tmp");
}

bool ckpt_tf_strip_temp_folder(ckpt_bytes *name)
{
    return ckpt_tf_strip(name, "_temp") || strip_uuid(name, "_temp_");
}

ckpt_entry *ckpt_tf_sibling(ckpt_job *job, ckpt_entry *folder, ckpt_bytes prefix,
                            const char *ending)
{
    return ckpt_childf(job, folder, "%.*s%s", (int)prefix.size, prefix.data, ending);
}

ckpt_entries ckpt_tf_siblings(ckpt_job *job, ckpt_entry *folder, ckpt_bytes prefix,
                              const char *ending)
{
    const char *start =
        ckpt_arena_printf(ckpt_scratch(job), "%.*s%s", (int)prefix.size, prefix.data, ending);
    return ckpt_children_from(job, folder, start);
}

static ckpt_tf_member_kind strip_kind(ckpt_bytes *name, ckpt_tf_numbering *shard)
{
    if (ckpt_tf_strip(name, ".index"))
        return CKPT_TF_INDEX;
    if (ckpt_tf_strip(name, ".meta"))
        return CKPT_TF_META;
    if (ckpt_tf_strip(name, ".lockfile"))
        return CKPT_TF_LOCK;
    return strip_numbered(name, ".data-", shard) ? CKPT_TF_DATA : CKPT_TF_STRANGER;
}

ckpt_tf_member ckpt_tf_member_of(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_tf_member member = {.prefix = ckpt_bytes_of(entry->name)};
    if (ckpt_is_folder(entry))
        return member;
    member.is_temporary =
        ckpt_tf_strip_tempstate(&member.prefix) || ckpt_tf_strip_tmp(&member.prefix);
    member.kind = strip_kind(&member.prefix, &member.shard);
    if (member.kind == CKPT_TF_STRANGER || member.kind == CKPT_TF_META)
        return member;

    /* A cache writes PREFIX_0, PREFIX_1 and so on, and a save to S3 PREFIX.part-N-of-M. */
    ckpt_bytes cache = member.prefix;
    ckpt_tf_numbering part;
    bool is_of_cache = strip_number(&cache, "_", 1, &part.number) &&
                       ckpt_tf_sibling(job, entry->parent, member.prefix, ".lockfile");
    if (is_of_cache)
        member.prefix = cache;
    else if (member.kind == CKPT_TF_LOCK)
        member.kind = CKPT_TF_STRANGER;
    member.is_temporary |= is_of_cache || strip_numbered(&member.prefix, ".part-", &part);
    return member;
}

ckpt_bid ckpt_tf_bid(ckpt_job *job, ckpt_score score, ckpt_bytes prefix)
{
    if (score == CKPT_BID_NONE)
        return (ckpt_bid){CKPT_BID_NONE};
    bool is_no_name = prefix.size == 0 || ckpt_bytes_is(prefix, "..");
    return (ckpt_bid){score, is_no_name ? "." : ckpt_arena_text(ckpt_scratch(job), prefix)};
}

bool ckpt_tf_is_temp_folder(ckpt_job *job, ckpt_entry *entry)
{
    if (!ckpt_is_folder(entry))
        return false;
    ckpt_bytes name = ckpt_bytes_of(entry->name);
    if (!ckpt_tf_strip_temp_folder(&name))
        return false;
    ckpt_entries parts = ckpt_children_from(job, entry, "part-");
    CKPT_EACH (part, &parts) {
        ckpt_tf_member_kind kind = ckpt_tf_member_of(job, *part).kind;
        if (kind == CKPT_TF_DATA || kind == CKPT_TF_INDEX)
            return true;
    }
    return false;
}

void ckpt_tf_take_leftover(ckpt_job *job, ckpt_entry *entry, const char *why)
{
    bool is_folder = ckpt_is_folder(entry);
    if (is_folder)
        ckpt_take_tree(job, entry, CKPT_ROLE_LITTER);
    else
        ckpt_take(job, entry, CKPT_ROLE_LITTER);
    ckpt_advise(job, ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(entry), "%s", why),
                "once no job is saving here, remove it: rm %s-- %s", is_folder ? "-r " : "",
                ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, entry)));
}
