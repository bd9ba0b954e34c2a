"""From a target to a checked, costed choice of sensor."""
