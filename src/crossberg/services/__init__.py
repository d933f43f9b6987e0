"""Infrastructure services: catalogs and stores."""
