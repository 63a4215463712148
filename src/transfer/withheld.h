/* Files that stay behind because they are private or excluded, and the records that list them. */
#ifndef CKPT_TRANSFER_WITHHELD_H
#define CKPT_TRANSFER_WITHHELD_H

#include "transfer/transfer.h"

/* Reports the secrets, leaves such records behind, and sets the transfer's `obstacle`. */
void ckpt_withhold(ckpt_transfer *transfer);

#endif
