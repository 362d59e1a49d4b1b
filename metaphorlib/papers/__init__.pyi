from .boisson.recorded import recorded_items as recorded_items
