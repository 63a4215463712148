/* What a concluded job says of a patient, in terms that outlive the job. */
#ifndef CKPT_REPAIR_CHART_H
#define CKPT_REPAIR_CHART_H

#include "repair/mend/plan.h"

void ckpt_chart_finding(ckpt_repair *repair, const ckpt_finding *finding, ckpt_patient *patient);
void ckpt_chart_slot(ckpt_repair *repair, const ckpt_slot *slot, ckpt_patient *patient);

#endif
