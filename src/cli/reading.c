/* What a check of remote artifacts has read, and what it has therefore not seen. */
#include "cli/cli.h"

const char *cli_spell_reading(const ckpt_report *report, char text[CLI_READING_SIZE])
{
    static const char *const values[] = {
        [CKPT_VALUES_UNSTATED] = "",
        [CKPT_VALUES_SCANNED] = "",
        [CKPT_VALUES_SEALED] = "; values were scanned when sealed or pushed",
        [CKPT_VALUES_UNSCANNED] = "; values were not scanned",
    };
    bool is_remote = false;
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        is_remote |= ckpt_artifact_reason(artifact) != NULL;
    if (!is_remote)
        return NULL;
    char size[CKPT_SPELLING_SIZE];
    ckpt_values known = ckpt_report_values(report);
    (void)snprintf(text, CLI_READING_SIZE, "%s read%s",
                   ckpt_spell_size(ckpt_report_bytes_read(report), size), values[known]);
    return text;
}
