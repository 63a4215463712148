#include "receipts/clock.h"

#include "support/tensors.h"

static void make_older(ckpt_stat *stat)
{
    stat->ctime -= 3600 * CKPT_SECOND;
}

void (*alter_stat)(ckpt_stat *stat) = make_older;
uint64_t rotten_offset;

typedef struct {
    ckpt_visitor *visit;
    void *context;
} listing;

static bool visit_altered(void *context, const char *name, const ckpt_stat *stat)
{
    const listing *outer = context;
    ckpt_stat altered = *stat;
    alter_stat(&altered);
    return outer->visit(outer->context, name, &altered);
}

static int list(const ckpt_store *store, const char *path, ckpt_visitor *visit, void *context)
{
    return ckpt_local_store.list(store, path, visit_altered, &(listing){visit, context});
}

static int stat_altered(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    int error = ckpt_local_store.stat(store, path, stat);
    if (!error)
        alter_stat(stat);
    return error;
}

static int read_rotten(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                       size_t size, size_t *arrived)
{
    int error = ckpt_local_store.read(store, handle, offset, buffer, size, arrived);
    if (!error && rotten_offset && rotten_offset - offset < *arrived)
        ((uint8_t *)buffer)[rotten_offset - offset] ^= 0x40;
    return error;
}

void use_receipts(void)
{
    static ckpt_store store;
    char here[PATH_MAX];
    store = ckpt_local_store;
    store.list = list;
    store.stat = stat_altered;
    store.stat_open = NULL;
    store.read = read_rotten;
    test_options()->file_system = &store;
    REQUIRE(realpath(".", here), "no working folder");
    setenv("XDG_STATE_HOME", text_of("%s/state", here), 1);
}

void write_weights(const char *path)
{
    enum { SIDE = 256 };
    write_tensors(path, TENSORS({"w.weight", dense_values((uint64_t)SIDE * SIDE), SIDE, SIDE}));
}

const char *skipped_in(const ckpt_report *report)
{
    const char *paths = "";
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        if (ckpt_artifact_last_read(artifact) != CKPT_NO_NUMBER)
            paths = text_of("%s%s ", paths, ckpt_artifact_path(artifact));
    return paths;
}
