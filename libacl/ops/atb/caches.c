/* ATB's writes to paged caches, and its reads of them. */
#include "ops/cache/paged.h"
#include "plan/arguments.h"
#include "plan/options.h"
#include "plans_atb.h"

Status plan_atb_cache_write(Plan *plan, const AtbCacheWriteArguments *args) {
    PagedPair pair = {args->key_cache, args->value_cache,
                      args->is_nz ? CACHE_BY_RUN : CACHE_BY_TOKEN, args->key, args->value};
    return plan_paged_write(plan, &pair, args->slot_indices);
}

Status plan_atb_cache_load(Plan *plan, const AtbCacheLoadArguments *args) {
    TRY(require_between(args->kv_cache_cfg, 0, 1, "kvCacheCfg"));
    TRY(require_supported(args->has_seq_starts, args->seq_starts != NULL, "hasSeqStarts"));
    PagedPair pair = {args->key_cache, args->value_cache,
                      args->kv_cache_cfg == 0 ? CACHE_BY_RUN : CACHE_BY_TOKEN, args->key,
                      args->value};
    return plan_paged_load(plan, &pair,
                           &(PagedSequences){args->block_table, args->context_lens, args->is_cumsum,
                                             args->seq_starts});
}
