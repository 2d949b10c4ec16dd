"""How closely phantoms match real photographs."""
