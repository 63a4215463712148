#include "api/request.h"

#include "pyenv/environment.h"
#include "receipts/receipts.h"
#include "saves/holding.h"
#include "saves/saves.h"
#include "seal/verify.h"

static const ckpt_listener signatures = {.start = ckpt_signatures_start};
static const ckpt_listener python = {.aim = ckpt_environment_aim, .next = &signatures};
static const ckpt_listener receipts = {.finish = ckpt_receipts_revoke, .next = &python};
static const ckpt_listener series = {.finish = ckpt_series_finish, .next = &receipts};

ckpt_request ckpt_request_of(const ckpt_options *options)
{
    ckpt_request request = {.listeners = &series,
                            .holding_of = ckpt_holding_by_name,
                            .keeps_tensor_names = ckpt_path_may_be_in_series};
    if (options)
        request.options = *options;
    else
        ckpt_options_init(&request.options);
    request.store = request.options.file_system;
    return request;
}
