#include "formats/data/pack.h"

SUITE(joblib);

#define WEIGHT CKPT_LITERAL("1111111111111111")

static const char *const methods[] = {"zlib", "gzip", "bz2", "xz", "lzma", "lz4"};

Test(joblib, arrays_between_the_opcodes_are_followed_and_every_cut_shows)
{
    copy_sample("torch/good-joblib", ".");
    expect_sound(check("."), CKPT_WELLFORMED);
    expect_cuts_found("arrays.pkl", "arrays.pkl");
    expect_cuts_found("protocol-2.pkl", "protocol-2.pkl");
    expect_cuts_found("forest.joblib", "forest.joblib");
    uint64_t start = offset_of("arrays.pkl", WEIGHT);
    cut_file("arrays.pkl", start + 10);
    EXPECT_ERROR(check("arrays.pkl"), CKPT_TRUNCATED, "arrays.pkl", .offset = AT(start));
}

Test(joblib, values_are_scanned)
{
    copy_sample("torch/good-joblib/arrays.pkl", "a.pkl");
    overwrite("a.pkl", offset_of("a.pkl", WEIGHT), CKPT_LITERAL("\xff\xff\xff\x7f"));
    EXPECT_WARNING(check("a.pkl"), CKPT_NAN, "a.pkl", "weight");
}

Test(joblib, of_an_estimator_only_the_coefficients_are_weights)
{
    copy_sample("torch/good-joblib/model.joblib", "model.joblib");
    EXPECT_NOTE(check("model.joblib"), CKPT_NAN, "model.joblib", "0._fit_X");
    ckpt_bytes bytes = read_file("model.joblib");
    size_t at = offset_of("model.joblib", CKPT_LITERAL("coef_"));
    at += ckpt_bytes_find(ckpt_bytes_after(bytes, at), CKPT_LITERAL("ub")) + 2;
    overwrite("model.joblib", at + 1 + bytes.data[at] + 6, CKPT_LITERAL("\xff\x7f"));
    EXPECT_WARNING(check("model.joblib"), CKPT_NAN, "model.joblib", "1.coef_");
}

/* No graph is kept of a later pickle, as none is of the rest of a huge one. */
Test(joblib, arrays_are_found_without_the_graph)
{
    copy_sample("torch/good-joblib", ".");
    ckpt_bytes arrays = read_file("arrays.pkl");
    write_file("a.pkl",
               joined(joined(CKPT_LITERAL("\x80\4N."), read_file("forest.joblib")), arrays));
    expect_sound(check("a.pkl"), CKPT_WELLFORMED);
    overwrite("a.pkl", offset_of("a.pkl", WEIGHT), CKPT_LITERAL("\xff\xff\xff\x7f"));
    EXPECT_NOTE(check("a.pkl"), CKPT_NAN, "a.pkl");
    cut_file("a.pkl", offset_of("a.pkl", WEIGHT) + 10);
    EXPECT_ERROR(check("a.pkl"), CKPT_TRUNCATED, "a.pkl");
}

Test(joblib, more_arrays_than_memory_allows_are_a_limit_and_no_damage)
{
    ckpt_bytes start = CKPT_LITERAL("\x80\2cjoblib.numpy_pickle\nNumpyArrayWrapper\nq\0"
                                    "}(U\5shape)U\5dtypecnumpy\ndtype\nU\2u1\x85Ruq\1\x30\x30(");
    ckpt_bytes array = CKPT_LITERAL("h\0)\x81h\1b7");
    write_file("a.pkl", joined(joined(start, repeated(array, 20000)), CKPT_LITERAL("l.")));
    expect_sound(check("a.pkl"), CKPT_WELLFORMED);
    cr_assert_eq(ckpt_options_set_number(test_options(), CKPT_NUMBER_MAX_MEMORY, 4 * CKPT_MIB),
                 CKPT_OK);
    EXPECT_TROUBLE(check("a.pkl"), CKPT_LIMIT, "a.pkl", .says = "too many arrays");
}

Test(joblib, a_huge_shape_is_a_cut_at_once)
{
    write_file("a.pkl",
               CKPT_LITERAL("\x80\2cjoblib.numpy_pickle\nNumpyArrayWrapper\n)\x81}(U\5shape"
                            "\x8a\7\0\0\0\0\0\0\1\x85U\5dtypecnumpy\ndtype\nU\2f8\x85Rub."));
    EXPECT_ERROR(check("a.pkl"), CKPT_TRUNCATED, "a.pkl", .says = "array");
}

Test(joblib, every_compression_is_undone_under_any_name)
{
    static const char *const names[] = {"m.joblib", "m.pkl", "m", "m.bin", "m.gz", "m.z", "m.pt"};
    for (size_t i = 0; i < CKPT_COUNT(methods); i++) {
        for (size_t n = 0; n < CKPT_COUNT(names); n++) {
            const char *path = text_of("%zu/%zu/%s", i, n, names[n]);
            copy_sample(text_of("torch/good-joblib-compressed/%s.joblib", methods[i]), path);
            const ckpt_report *report = check(text_of("%zu/%zu", i, n));
            expect_artifact(report, path, "packed", i < 4 ? CKPT_VERIFIED : CKPT_WELLFORMED);
            expect_artifact(report, text_of("%s!/%s", path, n == 4 || n == 5 ? "m" : names[n]),
                            "pickle", CKPT_WELLFORMED);
        }
    }
}

Test(joblib, damage_to_a_compressed_file_shows)
{
    copy_sample("torch/good-joblib-compressed", ".");
    expect_cuts_found("zlib.joblib", "zlib.joblib");
    expect_cuts_found("lzma.joblib", "lzma.joblib");
    expect_failures_survived("zlib.joblib");
    flip_bit("zlib.joblib", file_size("zlib.joblib") - 1);
    EXPECT_ERROR(check("zlib.joblib"), CKPT_CHECKSUM, "zlib.joblib");
}

Test(joblib, a_plain_one_is_known_under_any_name_but_other_zlib_is_not)
{
    copy_sample("torch/good-joblib/forest.joblib", "a/estimator.bin");
    expect_artifact(check("a"), "a/estimator.bin", "pickle", CKPT_WELLFORMED);
    write_file("b/object", packed(CKPT_CODEC_ZLIB, CKPT_LITERAL("blob 15\0import sklearn.")));
    expect_unrecognised(check("b"));
}

static ckpt_bytes old_packed(ckpt_bytes plain)
{
    return joined(ckpt_bytes_of(text_of("ZF%-#19zx", plain.size)), packed(CKPT_CODEC_ZLIB, plain));
}

Test(joblib, early_releases_keep_arrays_in_files_beside_the_pickle)
{
    write_file("m.pkl", old_packed(CKPT_LITERAL("\x80\2cjoblib.numpy_pickle\nZNDArrayWrapper\n)\x81"
                                                "}U\x08"
                                                "filenameU\x0em.pkl_01.npy.zsb.")));
    write_file("m.pkl_01.npy.z", old_packed(WEIGHT));
    expect_sound(check("."), CKPT_VERIFIED);
    expect_cuts_found("m.pkl", "m.pkl");
    expect_cuts_found("m.pkl_01.npy.z", "m.pkl_01.npy.z");
    remove_path("m.pkl_01.npy.z");
    EXPECT_ERROR(check("."), CKPT_MISSING, "m.pkl_01.npy.z");
}

Test(joblib, survives_sweeps)
{
    copy_sample("torch/good-joblib/arrays.pkl", "a.pkl");
    expect_damage_survived("a.pkl", "a.pkl");
    expect_failures_survived("a.pkl");
}
