#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/request.h"
#include "repair/salvage/salvage.h"
#include "support/spy.h"
#include "support/support.h"

SUITE(salvage);

#define DATA ".data-00000-of-00001"
#define WEIGHTS "w.safetensors"

static bool collect(void *context, const char *text, size_t size)
{
    return ckpt_buffer_append(test_arena(), context, (ckpt_bytes){(const uint8_t *)text, size});
}

static size_t count_files(const char *pattern)
{
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

/* Salvages to "out", and returns the JSON. */
static const char *salvage_from(const char *target, const char *copy, int exit_status)
{
    ckpt_salvage *salvage;
    cr_assert_eq(ckpt_salvage_run(test_options(), target, "out", &copy, !!copy, false, &salvage),
                 CKPT_OK);
    ckpt_buffer json = {0};
    cr_assert_eq(ckpt_salvage_write_json(salvage, collect, &json), CKPT_OK);
    const char *text = ckpt_arena_text(test_arena(), ckpt_buffer_bytes(&json));
    REQUIRE(ckpt_salvage_exit_status(salvage) == exit_status, "%s", text);
    ckpt_salvage_free(salvage);
    cr_assert_eq(count_files("*" CKPT_OUTPUT_SUFFIX), 0);
    return text;
}

static void expect_text(const char *text, const char *part)
{
    REQUIRE(strstr(text, part), "no %s in %s", part, text);
}

static const char *expect_salvaged(const char *target, const char *says, ckpt_status status)
{
    const char *json = salvage_from(target, NULL, 0);
    expect_text(json, says);
    expect_sound(check("out"), status);
    return json;
}

static void expect_hopeless(const char *target, const char *says)
{
    expect_text(salvage_from(target, NULL, 1), says);
    cr_assert_eq(count_files("out*"), 0);
}

static void expect_bytes(const char *path, ckpt_bytes bytes)
{
    cr_assert(ckpt_bytes_equal(read_file(path), bytes), "%s differs", path);
}

static ckpt_bytes joined(ckpt_bytes first, ckpt_bytes second)
{
    ckpt_buffer both = {0};
    ckpt_buffer_append(test_arena(), &both, first);
    ckpt_buffer_append(test_arena(), &both, second);
    return ckpt_buffer_bytes(&both);
}

static ckpt_bytes noise(size_t size)
{
    uint8_t *bytes = ckpt_arena_alloc(test_arena(), size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(1 + random_below(63));
    return (ckpt_bytes){bytes, size};
}

/* TensorFlow */

static void make_damaged_bundle(void)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    flip_bit("run/ckpt-2" DATA, 300);
}

Test(salvage, keeps_the_intact_tensors_of_a_bundle)
{
    make_damaged_bundle();
    ckpt_bytes source = read_file("run/ckpt-2" DATA);
    const char *json = expect_salvaged("run", "\"lost\":1,", CKPT_VERIFIED);
    expect_text(json, "it does not match its checksum");
    expect_text(json, "\"written\":true,\"proven\":true");
    expect_bytes("run/ckpt-2" DATA, source);
}

Test(salvage, survives_damage_anywhere_in_a_bundle)
{
    static const char *const samples[][2] = {{"good-sliced", "big"},
                                             {"good-strings", "text"},
                                             {"good-saver", "model.ckpt-10"},
                                             {"good-checkpoint", "ckpt-1"}};
    for (size_t i = 0; i < 20 * CKPT_COUNT(samples); i++) {
        const char *const *sample = samples[i % CKPT_COUNT(samples)];
        const char *prefix = text_of("%zu/%s", i, sample[1]);
        copy_sample(text_of("tensorflow/%s", sample[0]), text_of("%zu", i));
        glob_t shards;
        cr_assert_eq(glob(text_of("%s.data-*", prefix), 0, NULL, &shards), 0);
        const char *shard = shards.gl_pathv[random_below(shards.gl_pathc)];
        flip_bit(shard, random_below(file_size(shard)));
        globfree(&shards);
        expect_salvaged(prefix, "\"lost\":1,", CKPT_VERIFIED);
        remove_path("out.index");
        remove_path("out" DATA);
    }
}

Test(salvage, does_without_a_lost_shard)
{
    copy_sample("tensorflow/good-saver", ".");
    remove_path("model.ckpt-10.data-00001-of-00002");
    expect_salvaged("model.ckpt-10", "its file is missing", CKPT_VERIFIED);
}

Test(salvage, refuses_a_bundle_without_an_index_and_a_cache)
{
    make_damaged_bundle();
    cut_file("run/ckpt-2.index", 200);
    expect_hopeless("run/ckpt-2", "its index is lost");
    copy_sample("tensorflow/good-cache", ".");
    flip_bit("train" DATA, 9);
    expect_hopeless("train", "fill it anew");
}

/* safetensors */

enum { TENSOR_SIZE = 32768, HEADER_SIZE = 512 };

static ckpt_bytes make_weights(void)
{
    const char *header = "{\"__metadata__\":{\"k\\n\":\"\\\"v\"}";
    for (int i = 0; i < 4; i++)
        header = text_of("%s,\"t%d\":{\"dtype\":\"F32\",\"shape\":[8192],\"data_offsets\":[%d,%d]}",
                         header, i, i * TENSOR_SIZE, (i + 1) * TENSOR_SIZE);
    write_file(WEIGHTS, CKPT_LITERAL("\xf8\1\0\0\0\0\0\0"));
    append_bytes(WEIGHTS, ckpt_bytes_of(text_of("%-503s}", header)));
    append_bytes(WEIGHTS, noise((size_t)4 * TENSOR_SIZE));
    return read_file(WEIGHTS);
}

Test(salvage, keeps_the_tensors_before_a_cut)
{
    ckpt_bytes data = ckpt_bytes_after(make_weights(), HEADER_SIZE);
    cut_file(WEIGHTS, HEADER_SIZE + 2 * TENSOR_SIZE + 9);
    const char *json = expect_salvaged(WEIGHTS, "\"kept\":2,\"lost\":2", CKPT_WELLFORMED);
    expect_text(json, "\"item\":\"t2\",\"message\":\"the file ends within it\"");
    expect_text(json, "unproven");
    cr_assert(ckpt_bytes_ends(read_file("out"), ckpt_bytes_first(data, (size_t)2 * TENSOR_SIZE)));
    cr_assert(ckpt_bytes_contain(read_file("out"), "{\"k\\u000a\":\"\\u0022v\"}"));
}

Test(salvage, drops_every_tensor_that_a_hole_touches)
{
    make_weights();
    zero_range(WEIGHTS, 16384, 81920 - 16384);
    expect_salvaged(WEIGHTS, "\"kept\":1,\"lost\":3", CKPT_WELLFORMED);
}

Test(salvage, finds_the_damaged_shard_of_a_model)
{
    copy_sample("hub/good-sharded", "model");
    cut_file("model/model-00002-of-00003.safetensors", 1090);
    expect_salvaged("model", "\"lost\":1", CKPT_WELLFORMED);
    remove_path("out");
    cut_file("model/model-00003-of-00003.safetensors", 1440);
    expect_text(salvage_from("model", NULL, 2), "2 damaged files; name one");
    expect_salvaged("model/model-00003-of-00003.safetensors", "\"lost\":1", CKPT_WELLFORMED);
}

Test(salvage, trusts_no_tensor_that_may_have_moved_or_changed)
{
    ckpt_bytes whole = make_weights();
    write_file(WEIGHTS, joined(ckpt_bytes_first(whole, 9000), ckpt_bytes_after(whole, 8000)));
    expect_hopeless(WEIGHTS, "no tensor can be trusted");
    write_file(WEIGHTS, whole);
    cr_assert_eq(run_shell("sha256sum " WEIGHTS " >SHA256SUMS", NULL, NULL), 0);
    flip_bit(WEIGHTS, 9000);
    expect_hopeless(WEIGHTS, "no tensor can be trusted");
    remove_path("SHA256SUMS");
    cut_file(WEIGHTS, 100);
    expect_hopeless(WEIGHTS, "its header is damaged");
}

Test(salvage, completes_a_file_from_a_copy_as_unproven)
{
    ckpt_bytes whole = make_weights();
    copy_path(WEIGHTS, "copy/" WEIGHTS);
    zero_range("copy/" WEIGHTS, 4096, 8192);
    zero_range(WEIGHTS, 20000, 8192);
    cut_file(WEIGHTS, 50000);
    expect_text(salvage_from(WEIGHTS, "copy", 0), "\"proven\":false");
    expect_bytes("out", whole);
    remove_path("out");
    overwrite("copy/" WEIGHTS, 30000, CKPT_LITERAL("another"));
    expect_text(salvage_from(WEIGHTS, "copy", 1), "not a copy of the same save");
    write_file("copy/" WEIGHTS, ckpt_bytes_first(whole, 60000));
    expect_text(salvage_from(WEIGHTS, "copy", 1), "would be damaged too");
    cr_assert_eq(count_files("out*"), 0);
}

Test(salvage, refuses_copies_that_cannot_help)
{
    make_weights();
    cut_file(WEIGHTS, 50000);
    copy_path(WEIGHTS, "same/" WEIGHTS);
    make_folder("hollow");
    expect_text(salvage_from(WEIGHTS, "same", 1), "no copy has anything that it lacks");
    expect_text(salvage_from(WEIGHTS, "hollow", 1), "no copy of it is in the folders");
    expect_text(salvage_from(WEIGHTS, "absent", 2), "absent cannot be read");
    expect_text(salvage_from(WEIGHTS, "s3://bucket/run", 2), "only local copies");
    make_damaged_bundle();
    expect_text(salvage_from("run/ckpt-2", "same", 1), "use --from without --salvage");
    cr_assert_eq(count_files("out*"), 0);
}

/* TFRecord */

static ckpt_bytes record_of(ckpt_bytes payload)
{
    uint8_t header[12], footer[4];
    ckpt_store_le(header, payload.size, 8);
    ckpt_store_le(header + 8, ckpt_crc_mask(ckpt_crc32c(0, (ckpt_bytes){header, 8})), 4);
    ckpt_store_le(footer, ckpt_crc_mask(ckpt_crc32c(0, payload)), 4);
    return joined(joined((ckpt_bytes){header, 12}, payload), (ckpt_bytes){footer, 4});
}

static void gzip_file(const char *path)
{
    cr_assert_eq(run_shell(text_of("gzip -1 <%s >packed", path), NULL, NULL), 0);
    write_file(path, read_file("packed"));
    remove_path("packed");
}

static void expect_records(ckpt_bytes records, bool is_packed)
{
    expect_salvaged("a.tfrecord", "\"type\":\"lost\"", CKPT_VERIFIED);
    if (is_packed)
        cr_assert_eq(run_shell("gzip -d <out >plain", NULL, NULL), 0);
    expect_bytes(is_packed ? "plain" : "out", records);
    remove_path("out");
}

Test(salvage, goes_on_after_a_bad_record)
{
    ckpt_bytes first = record_of(noise(1200000)), last = record_of(noise(50));
    ckpt_bytes middle = record_of(noise(1100000));
    const size_t places[] = {3, 10, 500000, middle.size - 1};
    for (size_t i = 0; i < 2 * CKPT_COUNT(places); i++) {
        write_file("a.tfrecord", joined(joined(first, middle), last));
        flip_bit("a.tfrecord", first.size + places[i / 2]);
        if (i % 2)
            gzip_file("a.tfrecord");
        expect_records(joined(first, last), i % 2);
    }
}

Test(salvage, finds_the_records_of_a_writer_that_began_anew)
{
    ckpt_bytes first = record_of(noise(70)), rest = joined(record_of(noise(9)), first);
    for (size_t claimed = 60; claimed < 1000; claimed *= 10) {
        ckpt_bytes torn = ckpt_bytes_first(record_of(noise(claimed)), 40);
        write_file("a.tfrecord", joined(joined(first, torn), rest));
        expect_records(joined(first, rest), false);
    }
}

Test(salvage, does_not_take_a_payload_for_records)
{
    ckpt_bytes good = record_of(noise(70));
    write_file("a.tfrecord", joined(record_of(joined(noise(9), record_of(noise(9)))), good));
    flip_bit("a.tfrecord", 13);
    expect_records(good, false);
}

Test(salvage, goes_on_with_the_next_gzip_member)
{
    ckpt_bytes record = record_of(noise(900));
    write_file("a.tfrecord", record);
    gzip_file("a.tfrecord");
    ckpt_bytes member = read_file("a.tfrecord");
    write_file("a.tfrecord", joined(joined(member, member), joined(member, member)));
    overwrite("a.tfrecord", member.size + 10, CKPT_LITERAL("\7"));
    cut_file("a.tfrecord", 4 * member.size - 100);
    expect_records(joined(record, record), true);
}

Test(salvage, keeps_zlib_and_mends_a_torn_event_file)
{
    copy_sample("data/good-tfrecord/zlib.tfrecords", "a.tfrecord");
    cut_file("a.tfrecord", file_size("a.tfrecord") - 12);
    expect_salvaged("a.tfrecord", "the compression is cut", CKPT_VERIFIED);
    cr_assert(ckpt_codec_is_zlib(read_file("out")));
    remove_path("out");
    copy_sample("data/good-events", "log");
    cut_file("log/events.out.tfevents.1700000000.trainer.1.0.v2", 365);
    expect_salvaged("log", "a record is cut short", CKPT_VERIFIED);
}

Test(salvage, takes_linear_time_over_headers_that_lead_nowhere)
{
    ckpt_bytes good = record_of(noise(9));
    ckpt_bytes headers = ckpt_bytes_first(record_of(noise(1500001)), 12);
    while (headers.size < 3 * CKPT_MIB)
        headers = joined(headers, headers);
    write_file("a.tfrecord", joined(good, headers));
    expect_records(good, false);
}

/* PyTorch */

Test(salvage, gives_a_torch_zip_its_directory_again)
{
    static const char *const names[] = {"good-state.pt", "good-views.pt", "good-script.pt",
                                        "good-export.pt2", "good-no-crc.pt"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        copy_sample(text_of("torch/%s", names[i]), names[i]);
        ckpt_bytes whole = read_file(names[i]);
        ckpt_status status = ckpt_artifact_status(ckpt_report_artifact(check(names[i]), 0));
        cut_file(names[i], ckpt_load_u32le(whole.data + whole.size - 6) + i * 7);
        expect_salvaged(names[i], "every tensor kept;", status);
        expect_bytes("out", whole);
        remove_path("out");
    }
}

Test(salvage, refuses_a_torch_zip_that_lacks_more)
{
    copy_sample("torch/good-state.pt", "a.pt");
    cut_file("a.pt", offset_of("a.pt", CKPT_LITERAL("PK\1\2")));
    flip_bit("a.pt", 100);
    expect_hopeless("a.pt", "data.pkl: it does not match its checksum");
    copy_sample("torch/good-state.pt", "a.pt");
    cut_file("a.pt", file_size("a.pt") / 2);
    expect_hopeless("a.pt", "cannot be salvaged");
}

/* Safety */

Test(salvage, overwrites_nothing)
{
    make_damaged_bundle();
    static const char *const names[] = {"out", "out.index", ("out" DATA)};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        write_text(names[i], "mine");
        expect_text(salvage_from("run/ckpt-2", NULL, 2), "never overwritten");
        expect_bytes(names[i], CKPT_LITERAL("mine"));
        cr_assert_eq(count_files("out*"), 1);
        remove_path(names[i]);
    }
    make_link("nowhere", "out");
    salvage_from("run/ckpt-2", NULL, 2);
}

Test(salvage, writes_nothing_in_a_dry_run_or_for_a_sound_target)
{
    make_damaged_bundle();
    ckpt_salvage *salvage;
    const char *reason;
    cr_assert_eq(ckpt_salvage_run(NULL, "run/ckpt-2", "out", NULL, 0, true, &salvage), CKPT_OK);
    expect_text(ckpt_salvage_summary(salvage), "would write out from run/ckpt-2");
    cr_assert(ckpt_salvage_loss(salvage, 0, &reason) && !ckpt_salvage_loss(salvage, 1, &reason));
    ckpt_salvage_free(salvage);
    expect_text(salvage_from("run/ckpt-1", NULL, 2), "needs no salvage");
    cr_assert_eq(count_files("out*"), 0);
}

typedef struct {
    _Atomic uint64_t calls;
    uint64_t failing;
    int error; /* 0 kills */
} fuse;

static int admit(void *context, const char *call, size_t *size)
{
    (void)call;
    fuse *self = context;
    if (size && *size > 4000)
        *size = 4000;
    if (++self->calls != self->failing)
        return 0;
    if (!self->error)
        (void)raise(SIGKILL);
    return self->error;
}

static int attempt(fuse *blown)
{
    ckpt_salvage_writer request = {ckpt_request_of(test_options()), &(ckpt_disk){admit, blown},
                                   "run/ckpt-2"};
    ckpt_salvage *salvage;
    int status = ckpt_salvage_perform(&request, "out", &salvage) ? 2 : salvage->exit_status;
    ckpt_salvage_free(salvage);
    return status;
}

/* Either the new bundle is whole, or a second run makes it so. */
static void expect_finishable(void)
{
    if (count_files("out.index") == 0)
        salvage_from("run/ckpt-2", NULL, 0);
    expect_sound(check("out"), CKPT_VERIFIED);
    remove_path("out.index");
    remove_path("out" DATA);
}

Test(salvage, can_be_stopped_at_every_call_to_the_disk)
{
    make_damaged_bundle();
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    fuse counter = {0};
    cr_assert_eq(attempt(&counter), 0);
    expect_finishable();
    for (uint64_t call = 1; call <= counter.calls; call++) {
        cr_assert_neq(attempt(&(fuse){.failing = call, .error = call % 2 ? EIO : ENOSPC}), 1);
        expect_finishable();
        pid_t child = fork();
        if (child == 0)
            _exit(attempt(&(fuse){.failing = call}));
        int status;
        cr_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
        expect_finishable();
    }
}

Test(salvage, loses_nothing_more_when_a_read_or_an_allocation_fails)
{
    make_damaged_bundle();
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    spy watcher = {0};
    spy_on(&watcher, test_options());
    cr_assert_eq(attempt(&(fuse){0}), 0);
    ckpt_bytes index = read_file("out.index");
    uint64_t calls = watcher.calls, total = calls + watcher.allocations;
    for (uint64_t n = 1; n <= total; n++) {
        expect_finishable();
        watcher.calls = watcher.allocations = 0;
        *(n <= calls ? &watcher.failing_call : &watcher.failing_allocation) =
            n <= calls ? n : n - calls;
        int status = attempt(&(fuse){0});
        watcher.failing_call = watcher.failing_allocation = 0;
        REQUIRE(status == 2 || (status == 0 && ckpt_bytes_equal(read_file("out.index"), index)),
                "failure %" PRIu64 " gave %d", n, status);
    }
}
