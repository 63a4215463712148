/* What a check asks of a store that is slow to answer. Calls are counted, and none is timed. */
#include "engine/remote/bucket.h"
#include "support/spy.h"
#include "support/tensors.h"

SUITE(latency);

enum { COUNT = 40, TOGETHER = 20, PATIENCE_SECONDS = 30 };

/* Holds back the reads that `selects` picks, until TOGETHER of them wait at once. */
static struct {
    spy spy;
    bool (*selects)(uint64_t offset, size_t size);
    pthread_mutex_t lock;
    pthread_cond_t opened;
    size_t waiting;
    bool is_open, has_timed_out;
} gate = {.lock = PTHREAD_MUTEX_INITIALIZER, .opened = PTHREAD_COND_INITIALIZER};

static void wait_at_gate(spy *self, uint64_t offset, size_t size)
{
    (void)self;
    if (!gate.selects || !gate.selects(offset, size))
        return;
    struct timespec deadline = {time(NULL) + PATIENCE_SECONDS};
    pthread_mutex_lock(&gate.lock);
    gate.is_open |= ++gate.waiting == TOGETHER;
    while (!gate.is_open && !gate.has_timed_out)
        gate.has_timed_out |= pthread_cond_timedwait(&gate.opened, &gate.lock, &deadline) != 0;
    pthread_cond_broadcast(&gate.opened);
    gate.waiting--;
    pthread_mutex_unlock(&gate.lock);
}

static bool is_never_at_hand(const ckpt_store *store, ckpt_handle handle, ckpt_range range)
{
    (void)store, (void)handle, (void)range;
    return false;
}

static void use_slow_store(bool (*selects)(uint64_t offset, size_t size))
{
    spy_on(&gate.spy, test_options());
    gate.spy.store.is_at_hand = is_never_at_hand;
    gate.spy.before_read = wait_at_gate;
    gate.selects = selects;
    gate.is_open = false;
}

static void expect_read_together(const char *target, bool (*selects)(uint64_t, size_t))
{
    use_slow_store(selects);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    expect_sound(check(target), CKPT_WELLFORMED);
    cr_assert(gate.is_open && !gate.has_timed_out, "%s was read a piece at a time", target);
}

static void write_shard(const char *path, const char *tensor, size_t size)
{
    write_tensors(path, TENSORS({tensor, dense_values(size / 4), 1, size / 4}));
}

static void write_shards(const char *folder, size_t size)
{
    const char *map = "";
    for (int i = 1; i <= COUNT; i++) {
        const char *name = text_of("model-%05d-of-%05d.safetensors", i, COUNT);
        write_shard(text_of("%s/%s", folder, name), text_of("w%d", i), size);
        map = text_of("%s%s\"w%d\":\"%s\"", map, i > 1 ? "," : "", i, name);
    }
    write_text(text_of("%s/config.json", folder), "{\"model_type\":\"custom\"}");
    write_text(text_of("%s/model.safetensors.index.json", folder),
               text_of("{\"weight_map\":{%s}}", map));
}

enum { MEMBER_SIZE = 50000 };

static bool is_amid_members(uint64_t offset, size_t size)
{
    (void)size;
    return offset > 2 * MEMBER_SIZE && offset < (COUNT - 2) * MEMBER_SIZE;
}

Test(latency, the_headers_in_a_zip_are_read_together)
{
    write_zip("a.npz", COUNT, MEMBER_SIZE);
    expect_read_together("a.npz", is_amid_members);
}

enum { TAR_MEMBER_SIZE = 200 * 1024 };

static bool is_amid_tar_members(uint64_t offset, size_t size)
{
    (void)size;
    return offset > 6 * TAR_MEMBER_SIZE && offset < (COUNT - 2) * TAR_MEMBER_SIZE;
}

Test(latency, the_headers_of_equal_members_of_a_tar_are_read_together)
{
    for (int i = 0; i < COUNT; i++)
        write_text(text_of("in/%02d.jpg", i), text_of("%*s", TAR_MEMBER_SIZE, ""));
    cr_assert_eq(run_shell("cd in && tar cf ../a.tar *", NULL, NULL), 0);
    expect_read_together("a.tar", is_amid_tar_members);
}

static bool is_head_of_shard(uint64_t offset, size_t size)
{
    return offset == 0 && size >= 4096;
}

Test(latency, the_headers_of_shards_are_read_together)
{
    write_shards("m", 20000);
    expect_read_together("m", is_head_of_shard);
}

/* The summary, which has the time, comes last. */
static ckpt_bytes artifacts_of(const char *target)
{
    ckpt_bytes json = ckpt_bytes_of(json_of(check(target)));
    return ckpt_bytes_first(json, ckpt_bytes_find(json, CKPT_LITERAL("{\"type\":\"summary\"")));
}

Test(latency, rehearsing_changes_no_report)
{
    copy_sample(".", "all");
    for (int is_damaged = 0; is_damaged < 2; is_damaged++) {
        if (is_damaged)
            cr_assert_eq(run_shell("find all -type f -size +9 | sort | awk 'NR % 2' | "
                                   "xargs -d '\\n' truncate -s -700 && "
                                   "find all -type f -exec touch -d @1700000000 {} +",
                                   NULL, NULL),
                         0);
        for (int is_quick = 0; is_quick < 2; is_quick++) {
            ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, is_quick);
            spy plain;
            spy_on(&plain, test_options());
            write_file("plain", artifacts_of("all"));
            use_slow_store(NULL);
            write_file("rehearsed", artifacts_of("all"));
            const char *difference;
            cr_assert_eq(run_shell("diff plain rehearsed", &difference, NULL), 0, "%s", difference);
            cr_assert_gt(file_size("plain"), 10000);
        }
    }
}

Test(latency, a_file_among_many_costs_no_stat_of_the_others)
{
    write_shard("flat/model.safetensors", "w", 64);
    cr_assert_eq(run_shell("cd flat && sha256sum model.safetensors > SHA256SUMS && "
                           "seq 200 | xargs touch && seq 201 400 | xargs mkdir",
                           NULL, NULL),
                 0);
    spy watcher;
    spy_on(&watcher, test_options());
    watcher.store.list = NULL;
    expect_sound(check("flat/model.safetensors"), CKPT_VERIFIED);
    cr_assert_lt(watcher.calls, 200);
}

Test(latency, each_small_object_takes_one_request)
{
    write_shards("bucket/shards", 20000);
    for (int i = 0; i < COUNT; i++)
        write_shard(text_of("bucket/many/%d.safetensors", i), "w", i % 2 ? 64 : 70000);
    mock *server = start_s3("checksum=crc32c");
    expect_sound(check("s3://bucket/many"), CKPT_WELLFORMED);
    cr_assert_eq(mock_count(server, "^\\w+ /bucket/many/"), COUNT, "%s", mock_log(server));
    mock_reset(server);
    expect_sound(check("s3://bucket/shards"), CKPT_WELLFORMED);
    cr_assert_leq(mock_count(server, "^\\w+ /bucket/shards/"), COUNT + 3, "%s", mock_log(server));

    /* That one request must still hold the bytes against the store's checksum. */
    mock_ask(server, "freeze many/1.safetensors");
    flip_bit("bucket/many/1.safetensors", 4096);
    EXPECT_ERROR(check("s3://bucket/many"), CKPT_CHECKSUM, "s3://bucket/many/1.safetensors");
}

Test(latency, an_archive_of_modest_size_comes_once_and_in_few_requests)
{
    write_shards("m", 50000);
    cr_assert_eq(run_shell("mkdir bucket && tar cf bucket/m.tar m", NULL, NULL), 0);
    mock *server = start_s3("checksum=none");
    cr_assert_eq(ckpt_report_count(check("s3://bucket/m.tar"), CKPT_WELLFORMED), 2);
    cr_assert_lt(mock_count(server, ""), 10, "%s", mock_log(server));
    cr_assert_lt(mock_traffic(server), file_size("bucket/m.tar") + 64 * CKPT_KIB);
}

Test(latency, a_large_file_of_many_members_comes_once_through_temporary_space)
{
    enum { MEMBERS = 66 };
    uint64_t last = write_zip("bucket/a.npz", MEMBERS, CKPT_MIB);
    flip_bit("bucket/a.npz", last + 5);
    mock *server = mock_start("web", "");
    const char *url = text_of("%s/bucket/a.npz", server->url);
    EXPECT_ERROR(check(url), CKPT_CHECKSUM, url, .item = "m065");
    cr_assert_lt(mock_count(server, "-> 206"), MEMBERS / 2, "%s", mock_log(server));
    cr_assert_lt(mock_traffic(server), (MEMBERS + 2) * CKPT_MIB);
}

Test(latency, a_store_that_is_down_is_not_asked_for_each_object)
{
    for (int i = 0; i < COUNT; i++)
        write_shard(text_of("bucket/%d.safetensors", i), "w", 64);
    mock *server = start_s3("");
    setenv("CKPTCHECK_HTTP_ATTEMPTS", "1", 1);
    mock_fault(server, "match=safetensors status=503 times=all");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    const ckpt_report *report = check("s3://bucket/");
    cr_assert_eq(ckpt_report_count(report, CKPT_UNCHECKED), COUNT);
    EXPECT_TROUBLE(report, CKPT_UNREADABLE, "s3://bucket/9.safetensors", .says = "503");
    cr_assert_lt(mock_count(server, "safetensors"), COUNT / 4);
}
