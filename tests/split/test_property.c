/* Merged parts equal a single run. PARTS_ROUNDS in the environment makes the search longer. */
#include <glob.h>
#include <math.h>

#include "engine/report.h"
#include "seal/sealed.h"
#include "seal/signing.h"
#include "split/splitting.h"

SUITE(parts_property);

enum { MOST_PARTS = 64, PAGE = 4096 };

static size_t rounds(void)
{
    const char *asked = getenv("PARTS_ROUNDS");
    return asked ? strtoul(asked, NULL, 10) : 1;
}

static ckpt_strings matches_of(const char *pattern)
{
    ckpt_strings paths = {0};
    glob_t found;
    if (glob(pattern, GLOB_BRACE | GLOB_MARK, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            (void)CKPT_PUSH(test_arena(), &paths, text_of("%s", found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

/* The larger of a few files that are drawn, since that is where the cuts are. */
static const char *draw_file(const char *folder)
{
    ckpt_strings paths = matches_of(text_of("%s/{,*/}{,*/}{,*/*/}{,*/*/*/*/}*", folder));
    REQUIRE(paths.count, "%s is empty", folder);
    const char *best = NULL;
    for (size_t tries = 0; tries < 4 || !best; tries++) {
        const char *path = paths.items[random_below(paths.count)];
        if (!ckpt_text_ends(path, "/") && file_size(path) > (best ? file_size(best) : 0))
            best = path;
    }
    return best;
}

static void damage(const char *file)
{
    uint64_t size = file_size(file);
    uint64_t offset = random_below(size);
    switch (random_below(6)) {
    case 0:
        cut_file(file, offset + 1);
        break;
    case 1:
        offset -= offset % PAGE;
        zero_range(file, offset, ckpt_min(size - offset, PAGE * (1 + random_below(24))));
        break;
    case 2:
        offset -= offset % sizeof(float);
        overwrite(
            file, offset,
            ckpt_bytes_first(CKPT_LITERAL("\xff\xff\xff\xff\xff\xff\xff\xff"), size - offset));
        break;
    default:
        flip_bit(file, offset);
    }
}

Test(parts_property, every_sample_sound_and_damaged)
{
    const char root[] = SOURCE_ROOT "/tests/samples/";
    ckpt_strings samples = matches_of(text_of("%s*/{good,bad,unsupported}-*", root));
    cr_assert_gt(samples.count, 100);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    for (size_t turn = 0; turn < samples.count * rounds(); turn++) {
        const char *sample = ckpt_path_trim(test_arena(), samples.items[turn % samples.count]);
        copy_sample(sample + strlen(root), text_of("t/%s", ckpt_path_name(sample)));
        if (turn >= samples.count && random_below(2))
            (void)try_seal("t", (ckpt_seal_options){.parity_percent = 0});
        expect_parts_add_up("t", 2 + random_below(2));
        damage(draw_file("t"));
        expect_parts_add_up("t", 2 + random_below(5));
        remove_path("t");
    }
}

Test(parts_property, damage_in_a_later_file_of_a_tensor_explains_its_nan)
{
    copy_sample("tensorflow/good-v1-sharded", "t");
    expect_parts_add_up("t", 6);
    overwrite("t/model.ckpt-10-00001-of-00002", 280, CKPT_LITERAL("\xff\xff\xff\xff"));
    cr_assert_eq(ckpt_report_exit_status(check("t")), 1);
    for (size_t count = 2; count <= 6; count++)
        expect_parts_add_up("t", count);
}

static void write_matrices(const char *folder)
{
    enum { ROWS = 130, COLUMNS = 301, COUNT = ROWS * COLUMNS };
    float *values = dense_values(COUNT);
    for (const tensor_container *each = containers; each < containers + CONTAINER_COUNT; each++) {
        for (size_t odd = random_below(3); odd-- > 0;)
            values[random_below(COUNT)] = random_below(2) ? NAN : -INFINITY;
        write_matrix(each, values, ROWS, COLUMNS);
        move_path(each->file, text_of("%s/%s", folder, each->file));
    }
}

/* Those of write_matrices. */
static void allow_bad_values(void)
{
    static const ckpt_code codes[] = {CKPT_NAN, CKPT_INF, CKPT_ZEROS, CKPT_OUTLIER};
    for (size_t i = 0; i < CKPT_COUNT(codes); i++)
        ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, ckpt_code_name(codes[i]));
}

Test(parts_property, every_count_of_parts)
{
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    for (size_t turn = 0; turn < MOST_PARTS * rounds(); turn++) {
        copy_sample("tensorflow/good-checkpoint", "t/run");
        write_matrices("t");
        allow_bad_values();
        if (random_below(4) == 0)
            SEAL("t", .parity_percent = 0);
        test_options()->rules[CKPT_RULE_ALLOW].count = 0;
        for (size_t faults = random_below(3); faults-- > 0;)
            damage(draw_file("t"));
        expect_parts_add_up("t", 1 + turn % MOST_PARTS);
        remove_path("t");
    }
}

Test(parts_property, a_sealed_tree_of_many_kinds)
{
    static const char *const families[] = {"tensorflow", "data", "tokenizer", "inference"};
    for (size_t turn = 0; turn < rounds(); turn++) {
        for (size_t i = 0; i < CKPT_COUNT(families); i++)
            copy_sample(families[i], text_of("t/%s", families[i]));
        SEAL("t", .parity_percent = 0);
        expect_same_report(merged(parts_of("t", 3), NULL), check("t"), "sound");
        for (size_t faults = 0; faults < 8; faults++)
            damage(draw_file("t"));
        expect_same_report(merged(parts_of("t", 2 + random_below(4)), NULL), check("t"), "damaged");
        remove_path("t");
    }
}

Test(parts_property, signed_files)
{
    write_matrices("t");
    copy_sample("torch/good-array.npy", "t/small.npy");
    write_text("t/README.md", "words");
    allow_bad_values();
    trust_new_key();
    sign_files("t", "model.sig", "README.md m.gguf m.npy m.npz m.safetensors small.npy");
    cr_assert_eq(ckpt_report_exit_status(check("t")), 0);
    expect_parts_add_up("t", 3);
    const char *const files[] = {"t/m.npy", "t/small.npy", "t/README.md"};
    for (size_t i = 0; i < CKPT_COUNT(files); i++) {
        flip_bit(files[i], file_size(files[i]) - 2);
        cr_assert_eq(ckpt_report_exit_status(check("t")), 1);
        expect_parts_add_up("t", 2 + i);
        flip_bit(files[i], file_size(files[i]) - 2);
    }
}
