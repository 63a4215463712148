/* What a check read, and so what it did not see, where a store or a receipt spared it reading. */
#include "cli/cli.h"

const char *cli_spell_reading(const ckpt_report *report, char text[CLI_READING_SIZE])
{
    static const char *const values[] = {
        [CKPT_VALUES_UNSTATED] = "",
        [CKPT_VALUES_SCANNED] = "",
        [CKPT_VALUES_SEALED] = "; values were scanned when sealed or pushed",
        [CKPT_VALUES_UNSCANNED] = "; values were not scanned",
    };
    bool has_reason = false;
    uint64_t skipped_count = 0;
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++) {
        has_reason |= ckpt_artifact_reason(artifact) != NULL;
        skipped_count += ckpt_artifact_last_read(artifact) != CKPT_NO_NUMBER;
    }
    if (!has_reason)
        return NULL;
    char size[CKPT_SPELLING_SIZE], count[CKPT_SPELLING_SIZE],
        skipped[CLI_READING_SIZE / 2 + 8] = "";
    if (skipped_count)
        (void)snprintf(skipped, sizeof skipped, "%s skipped, having passed earlier; ",
                       ckpt_spell_count(skipped_count, count));
    ckpt_values known = ckpt_report_values(report);
    (void)snprintf(text, CLI_READING_SIZE, "%s%s read%s", skipped,
                   ckpt_spell_size(ckpt_report_bytes_read(report), size), values[known]);
    return text;
}
