/* Making communicators: how the ranks find each other.
 *
 * They first learn who is on which host: see placement.h. Then on each host, the first rank to take
 * the local socket that the key names becomes the leader. It makes the segment, and hands it to
 * each rank that shows the key's secret. */
#pragma once

#include "comm/applicant.h"

/* Each waits until every rank has joined. */
Status join_by_root_info(const RootInfo *info, const Applicant *applicant,
                         Communicator **communicator);

/* `ranks` are the parent's, one for each of the new ranks. */
Status join_within(const Communicator *parent, uint64_t id, const uint32_t *ranks,
                   const Applicant *applicant, Communicator **communicator);

/* Makes all `size` ranks in this process. */
Status join_all(int size, Communicator **communicators);
