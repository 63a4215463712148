/* A torch zip that another tool deflated into a pipe: only descriptors have its members' sizes. */
#include "support/support.h"

SUITE(salvage_streamed);

#define REZIP                                                                                      \
    "python3 -c 'import sys, zipfile as z\n"                                                       \
    "old, new = z.ZipFile(\"old.pt\"), z.ZipFile(sys.stdout.buffer, \"w\", z.ZIP_DEFLATED)\n"      \
    "for name in old.namelist():\n"                                                                \
    "    with new.open(name, \"w\", force_zip64=%d) as out: out.write(old.read(name))\n"           \
    "new.close()' | cat >m.pt"

Test(salvage_streamed, narrow_and_wide_descriptors_give_the_directory_back)
{
    copy_sample("torch/good-state.pt", "old.pt");
    for (int is_wide = 0; is_wide < 2; is_wide++) {
        cr_assert_eq(run_shell(text_of(REZIP, is_wide), NULL, NULL), 0);
        uint64_t directory = offset_of("m.pt", CKPT_LITERAL("PK\1\2"));
        cut_file("m.pt", directory + 20);
        ckpt_salvage *salvage;
        cr_assert_eq(ckpt_salvage_run(NULL, "m.pt", "out.pt", NULL, 0, false, &salvage), CKPT_OK);
        cr_assert_eq(ckpt_salvage_exit_status(salvage), 0, "%s", ckpt_salvage_summary(salvage));
        ckpt_salvage_free(salvage);
        expect_artifact(check("out.pt"), "out.pt", "torch", CKPT_VERIFIED);
        cr_assert(
            ckpt_bytes_starts(read_file("out.pt"), ckpt_bytes_first(read_file("m.pt"), directory)));
        remove_path("out.pt");
    }
}
