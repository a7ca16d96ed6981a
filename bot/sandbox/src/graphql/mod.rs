pub fn serve(
    _: &mut crate::world::World,
    _: &crate::http::call::Call,
) -> crate::http::call::Answer {
    Err(crate::http::call::Refusal::not_found())
}
