"""Apart from `api`, since its geometry is slow to import."""

from trocar.models.ablation import plan_area as plan_area
