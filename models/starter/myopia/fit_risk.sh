#!/usr/bin/env bash
# Makes the starter risk model: fit_risk.sh ORINDA_CSV OUT_JSON [more options]
# The table is the `myopia` data set of the R package aplore3, with `female` coded 0 and 1.
exec "$(dirname "$0")/../../../build/bin/oculax" train risk --cohort "$1" --out "$2" \
  --outcome myopic --horizon five_years --repeats 5 \
  --column ser_od=spheq --column sex=female --male-code 0 \
  --extra-input myopic_mother,myopic_father --column myopic_mother=mommy --column myopic_father=dadmy \
  --name oculax-starter-risk-five-years-ages-5-9 \
  --description "Starter model: five-year risk at ages 5-9, from the right eyes of the Orinda study (Zadnik and Mutti; California, 1990s), here fed the more myopic eye. Its AUC is a little lower without the parents' myopia." \
  "${@:3}"
