/*
 * Healthy trees hold dead links with promising names: a JDK's src.zip, or an experiment tracker's
 * link to a save that rotation has taken. One that an index or a folder needs is that artifact's
 * business. One that would be an artifact by itself counts only if something shows that it is
 * missed.
 */
#include "engine/dead_link.h"

#include "reader/format.h"

/* Keeps a folder of nothing but dead links linear. */
enum { MOST_SIBLINGS = 1000 };

/* The Hub's cache, git-annex and DVC keep a file as a link, which dies when only that is copied. */
static bool leads_into_a_store(ckpt_job *job, ckpt_entry *link)
{
    static const char *const stores[] = {"*/blobs/*", "*/annex/objects/*", "*/.dvc/cache/*", NULL};
    const char *text = ckpt_link_text(job, link);
    return text && ckpt_text_matches_any(ckpt_arena_printf(ckpt_scratch(job), "/%s", text), stores);
}

static bool start_alike(const char *name, const char *other)
{
    static const char ends[] = "0123456789.-";
    size_t size = strcspn(name, ends);
    return size == strcspn(other, ends) && memcmp(name, other, size) == 0;
}

static bool end_alike(const char *name, const char *other)
{
    const char *ending = strrchr(name, '.');
    return ending && ckpt_text_ends(other, ending);
}

/*
 * A shard beside others of its kind, an index beside its files, the newest of a run's saves, or all
 * that the folder holds which the user named.
 */
static bool is_missed(ckpt_job *job, const ckpt_format *format, ckpt_entry *link)
{
    ckpt_entries siblings = ckpt_children(job, link->parent);
    bool is_alone = ckpt_is_marked(link->parent, CKPT_MARK_TARGET), has_peer = false,
         has_later = false;
    for (size_t i = siblings.count; i-- > 0 && siblings.count - i <= MOST_SIBLINGS;) {
        ckpt_entry *other = siblings.items[i];
        bool is_peer = ckpt_is_file(other) && (format->unit ? end_alike(link->name, other->name)
                                                            : start_alike(link->name, other->name));
        is_alone &= other->stat.kind == CKPT_KIND_DANGLING;
        has_peer |= is_peer;
        has_later |= is_peer && end_alike(link->name, other->name) &&
                     strverscmp(other->name, link->name) > 0;
    }
    return is_alone || (has_peer && (format->unit || !has_later));
}

bool ckpt_is_idle_link(ckpt_job *job, const ckpt_claim *claim)
{
    if (claim->format->stage == CKPT_STAGE_RECORD)
        return false;
    CKPT_EACH (each, &claim->entries)
        if ((*each)->stat.kind != CKPT_KIND_DANGLING || ckpt_is_marked(*each, CKPT_MARK_TARGET) ||
            (*each)->expected || leads_into_a_store(job, *each))
            return false;
    return !is_missed(job, claim->format, claim->subject.entry) && !ckpt_interrupted(job);
}
