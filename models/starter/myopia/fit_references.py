"""Fits growth_references.json to the published tables.

python fit_references.py TABLES_FOLDER > growth_references.json
"""

import itertools
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

AGE_CENTRE, AGE_SCALE = 12, 6


def fit_centiles(table: Any, population: str, source: str) -> dict[str, Any]:
    """Length as a polynomial in the centile's z score, age and sex."""
    z = stats.norm.ppf(table.percentile / 100)
    values = np.column_stack([z, (table.age_years - AGE_CENTRE) / AGE_SCALE, table.sex == "male"])
    powers = list(itertools.product(range(5), range(4), range(2)))
    design = np.column_stack([(values**power).prod(axis=1) for power in powers])
    coefficients = np.linalg.lstsq(design, table.al_mm)[0]
    errors = np.abs(design @ coefficients - table.al_mm)
    age = {"name": "age_years", "centre": AGE_CENTRE, "scale": AGE_SCALE}
    return {
        "population": population,
        "source": source,
        "age_years": [int(table.age_years.min()), int(table.age_years.max())],
        "z": [round(z.min(), 5), round(z.max(), 5)],
        "fit_error_mm": {"mean": round(errors.mean(), 3), "max": round(errors.max(), 3)},
        "length_mm": {
            "variables": [{"name": "z"}, age, {"name": "male"}],
            "terms": [[round(c, 6), p] for c, p in zip(coefficients, powers, strict=True)],
        },
    }


def fit_emmetropes(table: Any) -> dict[str, Any]:
    """Mean length approaches its final value exponentially, with random-effects weights."""

    def curve(age: Any, final: float, deficit: float, decay: float) -> Any:
        return final - deficit * np.exp(-decay * age)

    ages, means, sampling = table.age_mean, table.AL_mean, table.AL_sd**2 / table.n
    unweighted = optimize.curve_fit(curve, ages, means, p0=(23.6, 3, 0.25))[0]
    between_studies = np.var(means - curve(ages, *unweighted), ddof=3) - sampling.mean()
    sigma = np.sqrt(sampling + between_studies)
    _, deficit, decay = optimize.curve_fit(curve, ages, means, p0=unweighted, sigma=sigma)[0]
    return {
        "source": "Fitted to the study means in Yii, Ophthalmic Physiol Opt (2023), "
        "doi:10.1111/opo.13195",
        "age_years": [6, int(table.age_mean.max())],
        "deficit_mm": round(deficit, 5),
        "decay_per_year": round(decay, 5),
    }


def main(folder: Path) -> None:
    pooled = pd.read_csv(folder / "centiles_cream_kids.csv")
    chinese = fit_centiles(
        pd.read_csv(folder / "centiles_he2023.csv"),
        "Chinese",
        "He et al., Br J Ophthalmol 107:167 (2023)",
    )
    european = fit_centiles(
        pooled[pooled.region == "EuropeAus"],
        "European",
        "Kneepkens et al., JAMA Ophthalmol (2026), Europe and Australia, from a transcription",
    )
    emmetropes = fit_emmetropes(pd.read_csv(folder / "emmetrope_growth_yii2023.csv"))
    print(json.dumps({"emmetropes": emmetropes, "centiles": [chinese, european]}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
